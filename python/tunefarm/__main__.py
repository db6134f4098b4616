"""The `tunefarm` command and the services, for an installation by pip."""

import os
import sys
from pathlib import Path

from tunefarm.errors import Error
from tunefarm.programs import find_program


def main() -> None:
    name = Path(sys.argv[0]).name
    try:
        program = find_program(name if name.startswith("tunefarm") else "tunefarm")
    except Error as error:
        sys.exit(f"error: {error}")
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
