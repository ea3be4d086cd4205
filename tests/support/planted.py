"""Kernels that a test writes, to plant faults for the simulator."""

import struct

from xtensor._cuda import backend, gpu
from xtensor._cuda.plan import Plan
from xtensor._cuda.tensor import Word


def run_planted(body, x, monkeypatch):
    """Launch two blocks of a kernel whose `items` are the int32 array `x`."""
    header = f"""
        #include "common.cuh"
        namespace xt::cuda {{ namespace {{
        struct Planted {{
          char* data[1];
          void operator()() const {{
            int* items = reinterpret_cast<int*>(data[0]);
            const int t = threadIdx.x;
            {body}
          }}
        }}; }} }}"""
    headers = gpu.headers() | {"planted.cuh": header}
    monkeypatch.setattr(gpu, "headers", lambda: headers)
    plan = Plan(backend.backends[0].gpu)
    plan.launch("planted", f"Planted /* {body} */", 2, data=Word(0, 0))
    plan.finish()(struct.pack("Q", x.data_ptr))
