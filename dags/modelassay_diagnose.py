"""The Airflow DAG that says why a model falls short of its claim."""

from modelassay.operators import build_diagnosis_dags

globals().update(build_diagnosis_dags())
