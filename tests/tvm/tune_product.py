"""Tunes a product with TVM through a farm, and prints a line for each of its records.

usage: python -m tests.tvm.tune_product ENDPOINT KEY FOLDER TRIALS
"""

import sys

import numpy as np
import tvm
from tvm import te
from tvm.s_tir import meta_schedule

import tunefarm.tvm

TARGET = tvm.target.Target({"kind": "llvm", "mcpu": "x86-64-v3", "num-cores": 2})


def product(terms=128, sign=1):
    a, b = te.placeholder((128, 128)), te.placeholder((128, 128))
    k = te.reduce_axis((0, terms))
    c = te.compute((128, 128), lambda i, j: te.sum(sign * a[i, k] * b[k, j], axis=k))
    return tvm.IRModule({"main": te.create_prim_func([a, b, c]).with_attr("global_symbol", "main")})


def main(endpoint, key, folder, trials):
    runner, database = tunefarm.tvm.Runner(endpoint, key), tunefarm.tvm.Database(endpoint, key)
    print(f"opened with {len(database)} records", flush=True)
    builder = meta_schedule.builder.LocalBuilder(max_workers=1, timeout_sec=120)
    options = {"num_trials_per_iter": 8, "cost_model": "random", "builder": builder}
    meta_schedule.tune_tir(
        product(), TARGET, folder, int(trials), runner=runner, database=database, **options
    )
    schedule = meta_schedule.tir_integration.compile_tir(database, product(), TARGET)
    a, b, c = np.random.default_rng(0).random((3, 128, 128), np.float32)
    result = tvm.runtime.tensor(c)
    tvm.compile(schedule.mod, TARGET)(tvm.runtime.tensor(a), tvm.runtime.tensor(b), result)
    np.testing.assert_allclose(result.numpy(), a @ b, 1e-5)
    failed = sum(float(one.run_secs[0]) > 1 for one in database.get_all_tuning_records())
    print(f"ended with {len(database)} records, {failed} failed")


if __name__ == "__main__":
    main(*sys.argv[1:])
