"""Drive a schedule with scores from a formula, to test its decisions without training."""

from tune.searches.state import DIRECTIONS


def validation(step, score):
    figures = dict.fromkeys(DIRECTIONS, 0.5) | {"score": score, "nll_bound": score}
    return {"kind": "validation", "step": step, **figures}


def carry_out(schedule, score, segments=10**6):
    """`score` takes a trial's settings and a step. If it gives None, the trial fails."""
    for _ in range(segments):
        if (segment := schedule.next_segment()) is None:
            return
        job, every = segment.job, segment.job.settings.validate_every
        job.record()
        for step in range(every, job.settings.max_steps + 1, every):
            (job.run / "checkpoints" / "weights").write_bytes(b"")
            if (figure := score(job.settings, step)) is None:
                schedule.on_end(job, "=It diverged.")
                break
            if not schedule.on_record(job, validation(step, figure)):
                break
        else:
            schedule.on_end(job, None)
