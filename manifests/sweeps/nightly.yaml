kind: sweep
name: nightly
description: Every model on this machine, every night, checked for regressions.
models: ["*"]  # yours, or the shipped ones if you have none
targets: [local-cpu]
settings: {sample: 1000}
concurrency: 1
schedule: "0 2 * * *"
