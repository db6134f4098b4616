import json
import weakref
from typing import Any

from tvm.ir.utils import derived_object
from tvm.s_tir.meta_schedule.database import MemoryDatabase, PyDatabase, TuningRecord, Workload

from tunefarm.farm import Farm
from tunefarm.programs import engine
from tunefarm.settings import PathLike
from tunefarm.tvm.farms import shared_farm

OPEN: weakref.WeakSet[Any] = weakref.WeakSet()


def modules_in_tuning() -> list[Any]:
    """MetaSchedule tells a database what it tunes, and never a runner."""
    return [workload.mod for database in OPEN for workload in database.committed.values()]


@derived_object
class Database(PyDatabase):
    """Keeps MetaSchedule's records in the farm's database, each as soon as it is made.

    It opens with all that were stored under its `name`, so a tuning goes on where another ended.
    """

    def __init__(
        self,
        farm: Farm | str | None = None,
        key: PathLike | None = None,
        *,
        state: PathLike | None = None,
        name: str = "",
        module_equality: str = "structural",
    ) -> None:
        super().__init__()
        self.farm, self.shelf = shared_farm(farm, key, state), f"tvm {name}"
        self.memory = MemoryDatabase(module_equality)
        self.committed: dict[int, Any] = {}
        self.stored: dict[str, Any] = {}
        for text in engine().find_notes(self.farm.handle, self.shelf):
            digest, is_record, contents = json.loads(text)
            if is_record:
                self.memory.commit_tuning_record(
                    TuningRecord.from_json(contents, self.stored[digest])
                )
            else:
                self.stored[digest] = self.memory.commit_workload(Workload.from_json(contents).mod)
        self.digests = {workload: digest for digest, workload in self.stored.items()}
        OPEN.add(self)

    def has_workload(self, mod: Any) -> bool:
        return bool(self.memory.has_workload(mod))

    def commit_workload(self, mod: Any) -> Any:
        workload = self.memory.commit_workload(mod)
        if workload not in self.digests:
            contents = workload.as_json()
            self.store([contents[0], False, contents])
            self.digests[workload] = contents[0]
        self.committed[hash(workload)] = workload
        return workload

    def commit_tuning_record(self, record: Any) -> None:
        workload = self.commit_workload(record.workload.mod)
        self.store([self.digests[workload], True, record.as_json()])
        self.memory.commit_tuning_record(record)

    def get_top_k(self, workload: Any, top_k: int) -> list[Any]:
        return list(self.memory.get_top_k(workload, top_k))

    def get_all_tuning_records(self) -> list[Any]:
        return list(self.memory.get_all_tuning_records())

    def __len__(self) -> int:
        return len(self.memory)

    def store(self, note: list[Any]) -> None:
        engine().add_notes(self.farm.handle, self.shelf, [json.dumps(note)])
