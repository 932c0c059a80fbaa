"""Run a function on every process of a real gloo or NCCL group, without Ray.

    def weights(workers, job):
        trainer = Trainer(job, workers, deepspeed_engine)
        trainer.train()
        return trainer.engine.state().weights

    first, second = on_workers(2, weights, job)

The function must be at the top level of a module. Only the first call pays for the imports.
"""

import multiprocessing
import os
import pickle
import sys
import tempfile
import traceback
from multiprocessing.connection import wait

import torch
from torch import distributed as dist

from cluster.group import Group
from pcvae.training.loop import Trainer

_PATIENCE = 600


def on_workers(size, function, *arguments, device="cpu"):
    """What `function(workers, *arguments)` returns, by rank."""
    # Forking from a server is quick, and safe whatever threads this process has started.
    context = multiprocessing.get_context("forkserver" if device == "cpu" else "spawn")
    context.set_forkserver_preload(["tests.cluster.preload"])
    call = pickle.dumps((function, arguments))
    with tempfile.TemporaryDirectory() as folder:
        pipes, processes, results = {}, [], {}
        try:
            for rank in range(size):
                reader, writer = context.Pipe(duplex=False)
                setup = (rank, size, device, f"{folder}/store", dict(os.environ))
                processes.append(context.Process(target=_work, args=(*setup, call, writer)))
                processes[-1].start()
                writer.close()
                pipes[reader] = rank
            while pipes:
                ready = wait(list(pipes), _PATIENCE)
                assert ready, "the workers hang"
                rank = pipes.pop(ready[0])
                failure, results[rank] = pickle.loads(ready[0].recv_bytes())
                assert failure is None, f"worker {rank} failed:\n{failure}"
        finally:
            for process in processes:
                process.kill()
                process.join()
    return [results[rank] for rank in range(size)]


def deepspeed_engine(model, workers):
    """An engine factory that keeps DeepSpeed out of the test's own process."""
    from cluster.engine import DeepSpeedEngine

    return DeepSpeedEngine(model, workers)


def train_job(workers, job):
    return Trainer(job, workers, deepspeed_engine).train()


def widen_deepspeed():
    """DeepSpeed has no float64 mode, so in this worker make its every float32 a float64."""
    import cluster.engine  # noqa: F401

    class WideTorch:
        float = float32 = torch.float64

        def __getattr__(self, name):
            return getattr(torch, name)

    for name, module in list(sys.modules.items()):
        if name.startswith("deepspeed.") and vars(module).get("torch") is torch:
            module.torch = WideTorch()
    torch.Tensor.float = torch.Tensor.double


def _work(rank, size, device, store, environment, call, pipe):
    try:
        os.environ.update(environment, DS_ACCELERATOR=device)
        os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
        torch.set_num_threads(1)
        place = torch.device("cpu")
        if device == "cuda":
            os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
            torch.cuda.set_device(place := torch.device("cuda", rank))
        backend = "gloo" if device == "cpu" else "nccl"
        dist.init_process_group(backend, f"file://{store}", rank=rank, world_size=size)
        function, arguments = pickle.loads(call)
        workers = Group(place)
        outcome = None, function(workers, *arguments)
        workers.share(None)  # nobody leaves while another still listens
    except BaseException:
        outcome = traceback.format_exc(), None
    pipe.send_bytes(pickle.dumps(outcome))
