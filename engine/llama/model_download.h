#pragma once

#include "common.h"
#include "protocol.h"

// Downloads the models that `params` names, with llama.cpp's downloader, and returns their paths
// for the launcher. A path is absent if `params` names no such model or llama.cpp finds none. Throws
// if a download fails.
protocol::DownloadReport download_models(common_params params, llama_example example);
