"""examples/gcn.c trains as the same model does in PyTorch."""

import re
import subprocess

import pytest

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")

LABELLED, STEPS = 200, 100


def train(edges, features, labels, first, second):
    """Gives each step's loss, and the accuracy on the nodes without a label."""
    nodes = len(labels)
    ends = torch.cat([edges, edges.flip(0), torch.arange(nodes).expand(2, nodes)], 1)
    weights = ends[0].bincount().rsqrt()[ends].prod(0)
    adjacency = torch.sparse_coo_tensor(ends, weights, (nodes, nodes), check_invariants=True)
    optimiser = torch.optim.SGD([first.requires_grad_(), second.requires_grad_()], lr=1)

    def forward():
        return adjacency @ ((adjacency @ (features @ first)).relu() @ second)

    losses = []
    for _ in range(STEPS):
        loss = torch.nn.functional.cross_entropy(forward()[:LABELLED], labels[:LABELLED])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses, (forward().argmax(1) == labels)[LABELLED:].double().mean().item()


@pytest.mark.filterwarnings("ignore:Sparse invariant checks")  # 2.11 warns though they are on
def test_losses_and_accuracy_are_pytorchs(build, tmp_path):
    command = [build / "bin" / "gcn", tmp_path / "start.safetensors"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    losses, accuracy = train(**safetensors.load_file(command[1]))
    found = [float(each) for each in re.findall(r"loss (\S+)", output)]
    assert found == pytest.approx(losses[9::10], abs=1e-5)
    assert output.endswith(f"test accuracy: {100 * accuracy:.1f}%\n")
    assert accuracy > 0.9
