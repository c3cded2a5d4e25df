"""Fine-tunes a language model with Hugging Face's Trainer, pruning by per-token losses."""

import licences
from billhook.transformers import PruningTrainer
from transformers import AutoModelForCausalLM, TrainingArguments

parser = licences.options(__doc__)
parser.add_argument("--epochs", type=int, default=4)
parser.add_argument("--resume", action="store_true", help="go on from the latest checkpoint")
parser.add_argument("--save-steps", type=int, default=0, help="how often to save one; 0: never")
args = parser.parse_args()
train, held_out = licences.load(args)

trainer = PruningTrainer(
    AutoModelForCausalLM.from_pretrained(args.model),
    TrainingArguments(
        args.output,
        num_train_epochs=args.epochs,
        per_device_train_batch_size=4,
        gradient_accumulation_steps=2,
        save_strategy="steps" if args.save_steps else "no",
        save_steps=args.save_steps,
        save_total_limit=1,
    ),
    train_dataset=train,
    eval_dataset=held_out,
)
before = trainer.evaluate()["eval_loss"]
trainer.train(resume_from_checkpoint=args.resume)
after = trainer.evaluate()["eval_loss"]
print(f"held-out loss {before:.3f} -> {after:.3f}, saved {trainer.pruner.stats.saved:.3f}")
