why: An example, which makes llama-cli say that it is patched.
# Or `mesa`.
source: llama-cpp
