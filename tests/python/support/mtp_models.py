"""Qwen3.5's block for multi-token prediction (MTP) in PyTorch, which transformers leaves out."""

import copy

import torch
from random_models import change_config, change_weights, randomize


class MtpHead(torch.nn.Module):
    """Its parameters have the names that Qwen's checkpoints give them under `mtp.`."""

    def __init__(self, model):
        super().__init__()
        width = model.config.hidden_size
        self.fc = torch.nn.Linear(2 * width, width, bias=False)
        self.pre_fc_norm_embedding = copy.deepcopy(model.model.norm)
        self.pre_fc_norm_hidden = copy.deepcopy(model.model.norm)
        self.norm = copy.deepcopy(model.model.norm)
        self.layers = copy.deepcopy(model.model.layers[1:2])
        generator = torch.Generator().manual_seed(7)
        for name, weights in self.requires_grad_(False).named_parameters():
            if "norm" in name:
                weights.zero_()
            randomize(name, weights, generator)

    def forward(self, model, tokens, states):
        """The next states, from each token and the hidden state before it."""
        embeddings = self.pre_fc_norm_embedding(model.model.embed_tokens(tokens))
        rows = self.fc(torch.cat([embeddings, self.pre_fc_norm_hidden(states)], -1))[None]
        count = len(tokens)
        rotations = model.model.rotary_emb(rows, torch.arange(count).expand(3, 1, count))
        mask = torch.full((count, count), -torch.inf).triu(1)
        return self.norm(self.layers[0](rows, rotations, mask[None, None]))[0]


def states_before(model, tokens):
    """The model's hidden state before each token, after the final norm. Before the first it is zero."""
    states = model.model(tokens[None], use_cache=False).last_hidden_state[0]
    return torch.cat([torch.zeros_like(states[:1]), states[:-1]])


def guess_logits(model, head, tokens, states, start, position):
    """The guess after `tokens[position]`, when the model itself has evaluated `start` tokens."""
    known = states[: start + 1]
    while True:
        last = head(model, tokens[: len(known)], known)[-1:]
        if len(known) > position:
            return model.lm_head(last)[0]
        known = torch.cat([known, last])


def save_with_head(model, head, folder):
    model.save_pretrained(folder)
    own = {f"mtp.{name}": weights for name, weights in head.state_dict().items()}
    change_weights(folder, lambda weights: weights | own)
    change_config(folder, {"mtp_num_hidden_layers": 1})
    return folder
