#include "attention.h"

extern const Operator ATTENTION_OPERATOR = {
    .name = "attention",
    .first_op = GGML_OP_MUL_MAT,
    .create_planner = create_attention_planner,
    .list_variants = list_attention_variants,
    .build_test_graphs = build_attention_test_graphs,
    .shape_arguments = "HEAD_SIZE HEADS KV_HEADS CELLS TOKENS",
    .build_shape_graph = build_attention_shape_graph,
};
