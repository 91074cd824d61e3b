def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore:.*does not support masking")
