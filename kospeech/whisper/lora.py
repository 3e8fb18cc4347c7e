"""LoRA adapters on Whisper's attention and feed-forward layers."""

from torch import Tensor, nn

SCALE = 2
ADAPTED = ["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"]


def add_adapters(network: nn.Module, rank: int, within: str = "") -> None:
    """To the layers whose names begin with `within`. All other weights are frozen."""
    from peft import LoraConfig, inject_adapter_in_model

    targets = rf"{within}.*\.({'|'.join(ADAPTED)})"
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=SCALE * rank, target_modules=targets), network)


def is_adapter(name: str) -> bool:
    return "lora_" in name


def plain_name(name: str) -> str:
    """That which a weight has in a network with no adapters."""
    return name.replace(".base_layer", "")


def merge_adapters(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """The weights of a network with no adapters that computes the same."""
    merged = {plain_name(name): value for name, value in weights.items() if not is_adapter(name)}
    for name, down in weights.items():
        layer, is_down, _ = name.partition(".lora_A.")
        if is_down:
            change = SCALE * weights[name.replace("lora_A", "lora_B")].float() @ down.float()
            merged[f"{layer}.weight"] = merged[f"{layer}.weight"] + change
    return merged
