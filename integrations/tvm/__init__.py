"""A runner and a database for TVM's MetaSchedule, on a farm.

runner, database = tunefarm.tvm.Runner(), tunefarm.tvm.Database()
meta_schedule.tune_tir(mod, target, work_dir, 1000, runner=runner, database=database)
"""

from tunefarm.tvm.database import Database
from tunefarm.tvm.runner import Runner

__all__ = ["Database", "Runner"]
