#include "matmul.h"

extern const Operator MATMUL_OPERATOR = {
    .name = "matmul",
    .first_op = GGML_OP_MUL_MAT,
    .create_planner = create_matmul_planner,
    .list_variants = list_matmul_variants,
    .build_test_graphs = build_matmul_test_graphs,
    .shape_arguments = "TYPE ROWS ROW_LENGTH TOKENS",
    .build_shape_graph = build_matmul_shape_graph,
};
