"""openai_client.py chat|embeddings: asks the server at OPENAI_BASE_URL, with OPENAI_API_KEY."""

import importlib
import sys

# By name, since only the tests install it.
client = importlib.import_module("openai").OpenAI(max_retries=0)
if sys.argv[1] == "chat":
    question = [{"role": "user", "content": "What is the capital of France?"}]
    reply = client.chat.completions.create(
        model="any", messages=question, temperature=0, max_tokens=10
    )
    print(reply.choices[0].message.content)
else:
    vectors = client.embeddings.create(model="any", input=["one", "two"]).data
    print(f"{len(vectors)} vectors of {len(vectors[0].embedding)}")
