import pytest

from ournet import BinaryCrossEntropy, CrossEntropy, Dense, Network


@pytest.mark.parametrize(
    ("loss", "activation"),
    [
        (CrossEntropy(), None),
        (CrossEntropy(), "sigmoid"),
        (BinaryCrossEntropy(), None),
        (BinaryCrossEntropy(), "relu"),
    ],
)
def test_a_loss_on_probabilities_refuses_other_outputs(loss, activation):
    with pytest.raises(ValueError, match=r"takes probabilities.*from_logits=True"):
        Network([Dense(3, activation)], 2, loss)


def test_a_softmax_of_one_output_is_refused():
    with pytest.raises(ValueError, match="always 1"):
        Network([Dense(1, "softmax")], 3, BinaryCrossEntropy())
