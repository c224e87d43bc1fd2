"""What Airflow is told to mount and to show."""

from typing import Any

from airflow.plugins_manager import AirflowPlugin

from modelassay.operators import listener


class _LazyApp:
    """Every Airflow process loads the plugin, and only the API server needs the app."""

    _app: Any = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if self._app is None:
            from modelassay.plugins.app import create_app

            self._app = create_app()
        await self._app(scope, receive, send)


class ModelassayPlugin(AirflowPlugin):
    name = "modelassay"
    listeners = [listener]  # noqa: RUF012
    fastapi_apps = [{"app": _LazyApp(), "url_prefix": "/modelassay", "name": "modelassay"}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            "name": "Report",
            "href": "/modelassay/report?dag={DAG_ID}&run={RUN_ID}",
            "destination": "dag_run",
            "url_route": "modelassay-report",
        }
    ]
