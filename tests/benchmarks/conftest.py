from experiments.scaling.cases import Case


def pytest_make_parametrize_id(val):
    return val.name.replace("×", "x") if isinstance(val, Case) else None  # pytest would escape the sign
