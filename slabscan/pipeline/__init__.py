"""The stages that run on Spark. `run.cluster` reads like the design."""
