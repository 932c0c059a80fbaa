"""`pcvae bench`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from pcvae.terminal import JsonFlag, log, option, out, print_json


def bench(
    data: Annotated[
        str | None, option("DIR", "Prepared data. Default: the built-in corpus.")
    ] = None,
    preset: Annotated[str, option("NAME", "The model's sizes.")] = "paper",
    assignments: Annotated[
        list[str] | None, option("KEY=VALUE", "A setting, such as precision=bf16.", "--set")
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, help="Timings behind each median.")] = 7,
    scaling: Annotated[bool, typer.Option(help="Start Ray to compare two workers to one.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Measure training speed, memory and reply latency on this machine."""
    from cluster.connection import extra_is_installed
    from pcvae.bench.suite import Bench
    from pcvae.devices import choose_device
    from pcvae.recipes.resolve import parse_assignments

    choices = {"preset": preset, **parse_assignments(assignments or [])}
    with TemporaryDirectory(prefix="pcvae-bench-") as scratch:
        suite = Bench(choices, data, Path(scratch), rounds)
        figures = suite.measure(log.print) | {"worker_scaling": None}
        if scaling and not extra_is_installed():
            log.print("Worker scaling needs Ray and DeepSpeed: pip install 'pcvae[cluster]'.")
        elif scaling:
            from cluster.scaling import worker_scaling

            log.print("Timing one Ray worker, then two, if there is room for two.")
            on_gpus = choose_device(suite.job().settings.device).type == "cuda"
            figures["worker_scaling"] = worker_scaling(suite.job, on_gpus)
    if as_json:
        print_json(figures)
    else:
        out.print("\n".join(describe(figures)))


def describe(figures: dict[str, Any]) -> list[str]:
    def step(title: str, name: str) -> str:
        columns = ("step_ms", "examples_per_second", "tokens_per_second", "share_of_ceiling")
        ms, examples, tokens, share = (figures[column].get(name) for column in columns)
        ending = "" if share is None else f"{share:12.0%}"
        return f"{title:16}{ms:9.1f}{examples:12,.0f}{tokens:11,.0f}{ending}"

    memory, scaling = figures["memory"], figures["worker_scaling"]
    lines = [
        "{device}, {threads} threads, torch {torch}, {precision}; preset {preset}, "
        "batch {batch_size}, {words:,} words\n".format(**figures),
        f"{'':16}{'ms a step':>9}{'examples/s':>12}{'tokens/s':>11}{'of ceiling':>12}",
        step("Seq2Seq, plain", "plain"),
        step("Seq2Seq, tuned", "seq2seq"),
        step("PCVAE", "pcvae"),
        "\nSpeed-up    {seq2seq_speedup:.2f} times the plain path; a PCVAE step costs "
        "{pcvae_step_ratio:.2f} Seq2Seq steps".format(**figures),
        "Ceiling     {ceiling_examples_per_second:,.0f} examples/s, from matrix products at "
        "{matmul_gflops:,.0f} GFLOP/s".format(**figures),
        "Memory      {peak_mb:,.0f} MB at the peak; {private_mb:,.0f} MB private".format(**memory)
        + ("" if memory["gpu_peak_mb"] is None else f"; {memory['gpu_peak_mb']:,.0f} MB of GPU"),
        "Replies     {reply_ms:.0f} ms for a consensus of 16; {greedy_seconds:.1f} s for "
        "{greedy_contexts:,} greedy ones; {reply_tokens} tokens each".format(**figures),
        "Default     {examples_per_second:,.0f} examples/s in {peak_mb:,.0f} MB, "
        "and {loader_examples_per_second:,.0f} from its loader; "
        "{suggestions_ms:.0f} ms for three suggestions".format(**figures["default_model"]),
    ]
    if scaling:
        lines.append(f"Workers     two reach {scaling['speedup']:.2f} times one")
    lines.append("\nParts of a PCVAE step, each timed alone")
    parts = figures["component_ms"].items()
    return lines + [f"  {name.replace('_', ' '):18}{ms:8.1f} ms" for name, ms in parts]
