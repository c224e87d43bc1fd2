"""What Airflow is told to mount and to show."""

from typing import Any
from urllib.parse import quote, urlsplit

from airflow.plugins_manager import AirflowPlugin
from airflow.sdk import conf

from modelassay.operators import listener

_BASE_URL = conf.get("api", "base_url", fallback="") or ""
_ROOT = f"{urlsplit(_BASE_URL).path.rstrip('/')}/modelassay/"


def _icon(colour: str) -> str:
    bars = f'<path d="M5 20v-7M12 20V4M19 20V9" stroke="{colour}" stroke-width="3" stroke-linecap="round"/>'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">{bars}</svg>'
    return f"data:image/svg+xml,{quote(svg)}"


class _LazyApp:
    """Every Airflow process loads the plugin, and only the API server needs the app."""

    _app: Any = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if self._app is None:
            from modelassay.plugins.access import AirflowAccess
            from modelassay.plugins.app import App

            self._app = App(AirflowAccess.of, _BASE_URL)
        await self._app(scope, receive, send)


class ModelassayPlugin(AirflowPlugin):
    name = "modelassay"
    listeners = [listener]  # noqa: RUF012
    fastapi_apps = [{"app": _LazyApp(), "url_prefix": "/modelassay", "name": "modelassay"}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            "name": "Models",
            "href": _ROOT,
            "destination": "nav",
            "url_route": "modelassay",
            "nav_top_level": True,
            "icon": _icon("#1b2130"),
            "icon_dark_mode": _icon("#e7ebf3"),
        },
        {
            "name": "Report",
            "href": _ROOT + "report?dag={DAG_ID}&run={RUN_ID}",
            "destination": "dag_run",
            "url_route": "modelassay-report",
        },
    ]
