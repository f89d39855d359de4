"""Every packaged component keeps its contract on the device, in each precision."""

import pytest
import torch
from builders import config_of
from devices import COMPONENTS, DEVICE, IS_GPU, needs_the_device

from ablatory.recipes.seq2seq.contract import checks
from ablatory.recipes.seq2seq.contract.subject import SMALL, Subject

pytestmark = [*needs_the_device, pytest.mark.parametrize("component", COMPONENTS)]


def test_the_contract(component):
    subject = Subject(config_of(*SMALL, *component.split()), DEVICE)
    for check in checks.checks_for(subject.config):
        # cuDNN's RNNs have no gradient outside training.
        uses_cudnn = check is not checks.its_steps_give_the_loss_of_one_pass
        if check is not checks.it_trains_in_mixed_precision:
            with torch.backends.cudnn.flags(enabled=uses_cudnn, allow_tf32=False):
                check(subject)


@pytest.mark.parametrize("half", ["bfloat16", *["float16"] * IS_GPU])
def test_mixed_precision(component, half):
    if IS_GPU and half == "bfloat16" and not torch.cuda.is_bf16_supported():
        pytest.skip("this card has no bfloat16")
    subject = Subject(config_of(*SMALL, *component.split()), DEVICE, getattr(torch, half))
    checks.it_trains_in_mixed_precision(subject)
    with torch.autocast(DEVICE.type, subject.half):
        checks.extreme_lengths_give_finite_gradients(subject)
