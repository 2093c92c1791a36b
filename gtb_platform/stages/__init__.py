"""One plain function per stage of the pipeline. None of them needs Dagster."""
