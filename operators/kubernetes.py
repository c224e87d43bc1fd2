"""The runner in a pod."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk import Context, XComArg
from airflow.sdk.log import mask_secret

from modelassay.errors import InputError
from modelassay.operators.runner import RunnerOperator, Stage

if TYPE_CHECKING:
    from modelassay.pipeline.context import RunContext
    from modelassay.pipeline.launchers.base import Launch, Launcher
    from modelassay.pipeline.launchers.cluster import PodWatch
    from modelassay.protocols import Json
    from modelassay.spec.target import Target


class PodRunnerOperator(RunnerOperator, KubernetesPodOperator):
    """Predict one slot's shards, or time or trace the model, in a pod of the stack's image."""

    template_fields: Sequence[str] = ("run",)
    template_ext: Sequence[str] = ()

    uses_this_machine = False
    isolation = "no other modelassay pod ran on this node; other programs may have"

    def __init__(self, *, run: str | XComArg, stage: Stage, slot: int = 0, **kwargs: Any) -> None:
        # A retry starts a new pod, for the shards that are left. Results come by file, not by a sidecar.
        own = {
            "durable": False,
            "deferrable": False,
            "do_xcom_push": False,
            "container_name_log_prefix_enabled": False,
        }
        super().__init__(run=run, stage=stage, slot=slot, **kwargs | own)

    def _launcher(self, target: Target, context: Context) -> Launcher:
        self.kubernetes_conn_id = target.kubernetes.connection
        self.namespace = target.kubernetes.namespace
        self._context = context
        return self

    def launch(self, run: RunContext, launch: Launch) -> Json:
        from modelassay.pipeline.launchers import cluster, pods

        target = run.plan.target
        try:
            _ = self.client
        except Exception as error:
            raise InputError(
                f"the connection {target.kubernetes.connection} leads to no cluster ({error}); "
                "mend it in Airflow, or set KUBECONFIG"
            ) from None
        # Airflow would go on with the pod of this task's last launch.
        self.pod = None
        with pods.valid_ticket(run, launch) as ticket, cluster.asking():
            # Airflow logs the whole of a pod that the cluster refuses.
            if signature := urlsplit(ticket.url).query:
                mask_secret(signature)
            self.pod_template_dict = pods.pod_for(run, launch, ticket)
            self.pod_request_obj = self.build_pod_request_obj(self._context)
            # Airflow replaces its client when the credentials expire.
            self._watch: PodWatch = cluster.PodWatch(lambda: self.client, self.pod_request_obj, run, launch)
            with self._watch:
                with self._watch.outlasting():
                    self.execute_sync(self._context)
                return self._watch.result(ticket)

    def await_pod_start(self, pod: Any) -> None:
        self._watch.await_start()

    def find_pod(self, namespace: str, context: Context, *, exclude_checked: bool = True) -> Any:
        """By its name: a search by labels could find an earlier try's pod, which is still ending."""
        return self._watch.read()

    def cleanup(self, *arguments: Any, **keywords: Any) -> None:
        """The watch deletes the pod on every way out, and words a failure itself."""
