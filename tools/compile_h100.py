"""Has XLA compile a Llama training step for H100s, and prints its memory beside the report's.

It needs no GPU and no driver, but JAX's CUDA plugin and a CUDA 13 toolkit: see docs/export.md.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import jax
from jax.experimental import topologies

import meshir as mi
from meshir._runtime.pjrt.fleet import Fleet
from meshir._runtime.pjrt.launcher import compile_for
from meshir._runtime.signature import read_signature

sys.path.append(str(Path(__file__).with_name("bench")))
import _by_hand
import _large_models
from _large_models import llama

# An H100 SXM, as XLA's GpuTargetConfigProto describes a device.
H100 = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 10 }
gpu_device_info {
  cuda_compute_capability { major: 9 feature_extension: ACCELERATED_FEATURES }
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  device_memory_size: 85000000000  memory_bandwidth: 3350000000000  l2_cache_size: 52428800
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  registers_per_block_limit: 65536  registers_per_core_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
}"""
DEVICES = 8


def describe_devices(toolkit: Path) -> Fleet:
    if not (toolkit / "nvvm/libdevice").is_dir():
        sys.exit(f"{toolkit} is not a CUDA toolkit; name one with --cuda")
    # Autotuning would run kernels.
    flags = f" --xla_gpu_cuda_data_dir={toolkit} --xla_gpu_autotune_level=0"
    os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + flags
    jax.config.update("jax_platforms", "cpu")
    try:
        topology = topologies.get_topology_desc(
            platform="cuda", target_config=H100, topology=f"1x1x{DEVICES}"
        )
    except (NotImplementedError, RuntimeError) as error:
        sys.exit(f"install jax-cuda13-plugin and jax-cuda13-pjrt {jax.__version__}: {error}")
    return Fleet(topology.devices)


def training_step(options: argparse.Namespace) -> mi.Program:
    job = _large_models.dense(llama.MODELS[options.model], DEVICES, options.length)
    mesh = mi.Mesh((DEVICES, 1), ("data", "model"))
    if options.by_hand:
        return _by_hand.transformer(job, mesh).trace(*job.types)
    hardware = mi.Hardware.preset("h100")
    step = mi.jit(mi.from_jax(job.function), mesh=mesh, hardware=hardware, donate_argnums=0)
    return step.trace(*job.types)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=llama.MODELS, default="8b")
    parser.add_argument("--length", type=int, default=4096, help="tokens in each device's sequence")
    parser.add_argument("--by-hand", action="store_true", help="take FSDP, and not meshir's plan")
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    parser.add_argument("--cuda", type=Path, default=toolkit, help="default: %(default)s")
    options = parser.parse_args()

    fleet = describe_devices(options.cuda)
    program = training_step(options).partition()
    report, signature = program.report(), read_signature(program.module, None)
    shapes = [port.local_shape for port in signature.arguments]
    start = time.perf_counter()
    memory = compile_for(fleet, program.module, signature, shapes).executable.memory_analysis()
    print(
        f"XLA compiled it for {DEVICES} H100s in {time.perf_counter() - start:.0f} s. Per device:"
    )

    parts = {
        "arguments": memory.argument_size_in_bytes,
        "results, but for donated memory": memory.output_size_in_bytes - memory.alias_size_in_bytes,
        "temporaries": memory.temp_size_in_bytes,
    }
    totals = {"XLA's total": sum(parts.values()), "meshir's peak_bytes": report.peak_bytes}
    for name, size in (parts | totals).items():
        print(f"  {name:32}{size / 1e9:7.2f} GB")


if __name__ == "__main__":
    main()
