import torch
import transformers
from shared import STEPS, STEPS_BETWEEN_SAVES, STORE, WATCH, assert_best, await_step, digest

import ptx_transfer
from ptx_transfer.trainer import SendCheckpoints


class Steps(transformers.TrainerCallback):
    def on_step_begin(self, args, state, control, **_):
        await_step(state.global_step)

    def on_step_end(self, args, state, control, model, **_):
        self.last_weights = digest(model)


def examples():
    sequences = [[(start + 3 * place) % 50 for place in range(8)] for start in range(40)]
    return [{"input_ids": tokens, "labels": tokens} for tokens in sequences]


# On several CPU ranks the Trainer loads its optimizer onto "cpu:0", which torch.load() does not know.
torch.serialization.register_package(0, lambda _: None, lambda storage, place: storage if place == "cpu:0" else None)
transformers.set_seed(0)
shape = transformers.GPT2Config(
    vocab_size=100, n_positions=8, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
)
arguments = transformers.TrainingArguments(
    output_dir="run",
    max_steps=STEPS,
    save_steps=STEPS_BETWEEN_SAVES,
    eval_strategy="steps",
    eval_steps=STEPS_BETWEEN_SAVES,
    load_best_model_at_end=True,
    metric_for_best_model="loss",
    greater_is_better=True,
    learning_rate=0.01,
    use_cpu=True,
    per_device_train_batch_size=2,
    save_on_each_node=True,
    report_to="none",
    disable_tqdm=True,
)
steps = Steps()
# The highest loss counts as best, so the best checkpoint is the first, from a machine long dead.
trainer = transformers.Trainer(
    model=transformers.GPT2LMHeadModel(shape),
    args=arguments,
    train_dataset=examples(),
    eval_dataset=examples(),
    callbacks=[steps, SendCheckpoints(STORE, **WATCH)],
)
trainer.train(resume_from_checkpoint=ptx_transfer.restore(f"{STORE}/run"))
assert trainer.state.best_model_checkpoint == f"run/checkpoint-{STEPS_BETWEEN_SAVES}"
assert_best(STEPS_BETWEEN_SAVES, "eval_loss")
print("weights", steps.last_weights + digest(trainer.model))
