"""Users' files, made by editing the text of right ones."""

from pathlib import Path

EXAMPLES, TEXTBOOK = Path(__file__).parents[3] / "examples", Path(__file__).parent / "textbook"
EXAMPLE, ADAM_EXAMPLE, LAYERS = (EXAMPLES / f"my_{name}.py" for name in ("net", "adam_net", "layers"))


def edited(source, edits, target):
    text = source.read_text(encoding="utf-8")
    for old, new in edits.items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    target.write_text(text, encoding="utf-8")
    return target
