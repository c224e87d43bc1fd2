"""The stages that start the runner, and the operator for a local target."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, get_args

from airflow.sdk import Context, XComArg

from modelassay.operators.base import StageOperator

if TYPE_CHECKING:
    from modelassay.pipeline.context import RunContext
    from modelassay.pipeline.launchers.base import Launcher
    from modelassay.spec.target import LauncherName, Target

Stage = Literal["infer", "measure", "trace"]


class RunnerOperator(StageOperator):
    def __init__(self, *, run: str | XComArg, stage: Stage, slot: int = 0, **kwargs: Any) -> None:
        super().__init__(run=run, **kwargs)
        if stage not in get_args(Stage):
            raise ValueError(f'stage must be "infer", "measure" or "trace", not {stage!r}')
        self.stage = stage
        self.slot = slot

    def _stage(self, run: RunContext, context: Context) -> None:
        from modelassay.pipeline import stages

        settings = run.plan.settings
        if not {"infer": True, "measure": settings.scenarios, "trace": settings.has_trace_stage}[self.stage]:
            self.log.info("The run's settings ask for no %s.", self.stage)
            return
        with run.storing_failure(self.stage):
            launcher = launcher_for(self, run, context)
        if self.stage == "infer":
            stages.infer(run, self.slot, launcher)
        else:
            {"measure": stages.measure, "trace": stages.trace}[self.stage](run, launcher)

    def _launcher(self, target: Target, context: Context) -> Launcher:
        raise NotImplementedError


class LocalRunnerOperator(RunnerOperator):
    """Predict one slot's shards, or time or trace the model, in a virtual environment on the worker."""

    def _launcher(self, target: Target, context: Context) -> Launcher:
        from modelassay.pipeline.launchers.local import LocalLauncher

        return LocalLauncher()


def launcher_for(task: StageOperator, run: RunContext, context: Context) -> Launcher:
    """The plan decides: the target's manifest may have changed since, and a task's parse doesn't read it."""
    fitting = runner_operator(run.plan.target.launcher)
    operator = (
        task if isinstance(task, fitting) else fitting(task_id=task.task_id, run=run.id, stage="measure")
    )
    return operator._launcher(run.plan.target, context)


def runner_operator(launcher: LauncherName) -> type[RunnerOperator]:
    """Imported on use: Kubernetes' client takes seconds."""
    if launcher == "docker":
        from modelassay.operators.docker import DockerRunnerOperator

        return DockerRunnerOperator
    if launcher == "kubernetes":
        from modelassay.operators.kubernetes import PodRunnerOperator

        return PodRunnerOperator
    return LocalRunnerOperator
