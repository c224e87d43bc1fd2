"""The name of a diagnosis's DAG, which the command line needs without importing Airflow."""


def diagnosis_dag_id(target: str | None = None) -> str:
    """Only a target with a queue has its own."""
    return f"modelassay.diagnose.{target}" if target else "modelassay.diagnose"
