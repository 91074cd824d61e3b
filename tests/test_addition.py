from examples import addition


def test_it_learns_to_add():
    assert addition.main() > 0.95
