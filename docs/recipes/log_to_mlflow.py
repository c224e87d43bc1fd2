"""Log a model's latest run to MLflow: python log_to_mlflow.py MODEL"""

import sys

import mlflow

import modelassay

[row] = modelassay.results(model=sys.argv[1], limit=1)
metrics = {key: value for key, value in row.items() if isinstance(value, float)}

mlflow.set_experiment("modelassay")
with mlflow.start_run(run_name=row["run"]):
    mlflow.log_metrics(metrics)
    mlflow.log_params({key: value for key, value in row.items() if key not in metrics})
    if row["report"]:
        mlflow.log_artifact(row["report"])
