"""Learn to add from text alone: "57+8" becomes "65". After Sutskever et al. (2014), and Keras's example.

One LSTM reads the question into a vector. Another gets that vector at every step, and writes the answer.

    python examples/addition.py
"""

import numpy as np

import ournet as nn

CHARACTERS = " +0123456789"
QUESTION_LENGTH, ANSWER_LENGTH = len("99+99"), len("198")
HELD_OUT, EPOCHS = 1000, 30


def tokens(texts: list[str], length: int) -> np.ndarray:
    return np.array([[CHARACTERS.index(character) for character in text.ljust(length)] for text in texts])


def main() -> float:
    """Returns the share of unseen sums that are wholly right."""
    # Each pair comes in one order only, or knowing 8+57 would give 57+8 away.
    rng = np.random.default_rng(0)
    pairs = rng.permuted(rng.permutation([(a, b) for a in range(100) for b in range(a + 1)]), axis=1)
    questions = [f"{a}+{b}" for a, b in pairs]
    x = np.eye(len(CHARACTERS))[tokens(questions, QUESTION_LENGTH)]
    y = tokens([str(a + b) for a, b in pairs], ANSWER_LENGTH)

    net = nn.Network(
        [
            nn.LSTM(64, go_backwards=True),
            nn.RepeatVector(ANSWER_LENGTH),
            nn.LSTM(64, return_sequences=True),
            nn.Dense(len(CHARACTERS), "softmax"),
        ],
        input_shape=x.shape[1:],
        loss=nn.CrossEntropy(),
        optimizer=nn.Adam(nn.CosineDecay(0.01, EPOCHS * (len(x) - HELD_OUT) // 32)),
    )
    net.fit(x[HELD_OUT:], y[HELD_OUT:], batch_size=32, epochs=EPOCHS)

    answers = net.predict(x[:HELD_OUT]).argmax(axis=-1)
    for question, answer in zip(questions[:5], answers, strict=False):
        print(f"{question:>5} = {''.join(CHARACTERS[token] for token in answer)}")
    right = float((answers == y[:HELD_OUT]).all(axis=1).mean())
    print(f"{right:.1%} of {HELD_OUT:,} unseen sums are wholly right")
    return right


if __name__ == "__main__":
    main()
