"""Does this data need a graph? The diagnostics of Martin et al., "A Critical Audit of Spatiotemporal
Forecasting Benchmark Datasets and Baselines", on plain arrays [time, node] with NaN for gaps."""
