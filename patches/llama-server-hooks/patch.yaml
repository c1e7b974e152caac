why: >-
  This adds callbacks to llama-server, through which the engine answers 503 after a GPU fault, restricts
  CORS when there is no API key, and cancels requests at shutdown.
source: llama-cpp
