def pytest_configure(config):
    """Both sides say when a layer drops a mask, which many of these models do on purpose."""
    for message in (".*does not support masking", ".*padding will change the result"):
        config.addinivalue_line("filterwarnings", f"ignore:{message}")
