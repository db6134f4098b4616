import weakref

from tunefarm.farm import Farm
from tunefarm.settings import PathLike

Place = tuple[str | None, PathLike | None, PathLike | None]

IN_USE: weakref.WeakValueDictionary[Place, Farm] = weakref.WeakValueDictionary()


def shared_farm(farm: Farm | str | None, key: PathLike | None, state: PathLike | None) -> Farm:
    """A runner and a database that name the same one have one between them."""
    if isinstance(farm, Farm):
        return farm
    return IN_USE.get((farm, key, state)) or IN_USE.setdefault(
        (farm, key, state), Farm(farm, key, state=state)
    )
