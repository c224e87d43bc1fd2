"""What a user of transformers would write, run in a stack with a function and a checkpoint as arguments."""

import json
import sys

import torch
import transformers


def generation(folder, prompts):
    """With no `generate`, and no cache: the likeliest token, again and again."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    is_t5 = transformers.AutoConfig.from_pretrained(folder).is_encoder_decoder
    loader = transformers.AutoModelForSeq2SeqLM if is_t5 else transformers.AutoModelForCausalLM
    model = loader.from_pretrained(folder)
    for prompt in prompts:
        ids, tokens = tokenizer(prompt).input_ids, []
        while len(tokens) < 12 and tokenizer.eos_token_id not in tokens:
            given = (
                {"input_ids": ids, "decoder_input_ids": [0, *tokens]}
                if is_t5
                else {"input_ids": ids + tokens}
            )
            logits = model(**{name: torch.tensor([each]) for name, each in given.items()}).logits
            tokens.append(int(logits[0, -1].argmax()))
        yield {"tokens": tokens, "text": tokenizer.decode(tokens, skip_special_tokens=True)}


def whisper(folder, files):
    import soundfile

    processor = transformers.AutoProcessor.from_pretrained(folder)
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(folder)
    for file in files:
        features = processor(
            soundfile.read(file)[0], sampling_rate=16_000, return_tensors="pt"
        ).input_features
        yield processor.decode(
            model.generate(features, language="en", task="transcribe")[0], skip_special_tokens=True
        )


with torch.inference_mode():
    print(json.dumps(list(globals()[sys.argv[1]](sys.argv[2], json.load(sys.stdin)))))
