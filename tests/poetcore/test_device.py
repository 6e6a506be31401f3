import pytest
import torch

from poetcore import InputError
from poetcore.network.precision import best_device

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def old_gpu(monkeypatch):
    """torch finds such a GPU, and fails only when it runs something there."""

    def ones(*_, device):
        raise torch.AcceleratorError(f"{NO_KERNEL}\nCUDA kernel errors might be reported later.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)


def test_with_a_gpu_too_old_for_torch_the_cpu_is_used_and_the_log_says_why(old_gpu, caplog):
    assert best_device().type == "cpu"
    assert f"cannot run on this GPU ({NO_KERNEL})" in caplog.text


def test_asking_for_such_a_gpu_is_an_error_that_says_why(old_gpu):
    with pytest.raises(InputError, match=NO_KERNEL):
        best_device("cuda")


def test_with_no_gpu_the_cpu_is_used_quietly(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert (best_device().type, caplog.text) == ("cpu", "")
    with pytest.raises(InputError, match="finds no GPU"):
        best_device("cuda")
