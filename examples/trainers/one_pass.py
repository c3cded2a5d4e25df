"""Prunes a one-pass fine-tune, which has no earlier epoch to learn from, by scoring first."""

import licences
from billhook.transformers import PruningTrainer
from transformers import AutoModelForCausalLM, TrainingArguments

parser = licences.options(__doc__)
parser.add_argument("--scorer", help="a smaller model with the same tokenizer; default: --model")
args = parser.parse_args()
train, held_out = licences.load(args)

trainer = PruningTrainer(
    AutoModelForCausalLM.from_pretrained(args.model),
    TrainingArguments(
        args.output, num_train_epochs=1, per_device_train_batch_size=4, save_strategy="no"
    ),
    train_dataset=train,
    eval_dataset=held_out,
)
before = trainer.evaluate()["eval_loss"]
trainer.score(AutoModelForCausalLM.from_pretrained(args.scorer) if args.scorer else None)
trainer.train()
after = trainer.evaluate()["eval_loss"]
print(f"held-out loss {before:.3f} -> {after:.3f}, saved {trainer.pruner.stats.saved:.3f}")
