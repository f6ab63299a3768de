/* One unit of each pass of a dp_gates_job, for the CPU's loops and for CUDA's kernel. `unit` is its
 * offset in a state, and `gate` the offset of its first gate. The includer defines:
 *
 *     FUNCTION       what comes before a function's type
 *     NAME(name)     the function's name
 *     PARAMETERS     any further parameters, each after a comma
 *     ELEMENT, REAL  the operands' type, and the type to compute in
 *     EXP, TANH      the functions of a REAL */

#define AT(operand, offset) (((ELEMENT *)job->operands[operand])[offset])
#define LOAD(operand) ((REAL)AT(operand, unit))
#define STORE(operand, value) (AT(operand, unit) = (ELEMENT)(value))
#define LOAD_GATE(operand, n) ((REAL)AT(operand, gate + job->width * (n)))
#define STORE_GATE(operand, n, value) (AT(operand, gate + job->width * (n)) = (ELEMENT)(value))
#define GATE(n) (LOAD_GATE(DP_INPUT_GATES, n) + LOAD_GATE(DP_HIDDEN_GATES, n))
#define SIGMOID(x) (1 / (1 + EXP(-(x))))

FUNCTION void NAME(lstm_unit)(const dp_gates_job *job, int64_t unit, int64_t gate,
                              bool is_backward PARAMETERS) {
    const REAL i = SIGMOID(GATE(0)), f = SIGMOID(GATE(1)), g = TANH(GATE(2)), o = SIGMOID(GATE(3));
    const REAL cx = LOAD(DP_STATE), cy = f * cx + i * g, t = TANH(cy);
    if (!is_backward) {
        STORE(DP_HY, o * t);
        STORE(DP_CY, cy);
        return;
    }
    const REAL dh = LOAD(DP_GRAD_HY), dc = LOAD(DP_GRAD_CY) + dh * o * (1 - t * t);
    STORE_GATE(DP_GRAD_INPUT_GATES, 0, dc * g * i * (1 - i));
    STORE_GATE(DP_GRAD_INPUT_GATES, 1, dc * cx * f * (1 - f));
    STORE_GATE(DP_GRAD_INPUT_GATES, 2, dc * i * (1 - g * g));
    STORE_GATE(DP_GRAD_INPUT_GATES, 3, dh * t * o * (1 - o));
    STORE(DP_GRAD_STATE, dc * f);
}

FUNCTION void NAME(gru_unit)(const dp_gates_job *job, int64_t unit, int64_t gate,
                             bool is_backward PARAMETERS) {
    const REAL r = SIGMOID(GATE(0)), z = SIGMOID(GATE(1)), hn = LOAD_GATE(DP_HIDDEN_GATES, 2);
    const REAL n = TANH(LOAD_GATE(DP_INPUT_GATES, 2) + r * hn), hx = LOAD(DP_STATE);
    if (!is_backward) {
        STORE(DP_HY, n + z * (hx - n));
        return;
    }
    const REAL dh = LOAD(DP_GRAD_HY), dn = dh * (1 - z) * (1 - n * n);
    const REAL dr = dn * hn * r * (1 - r), dz = dh * (hx - n) * z * (1 - z);
    STORE_GATE(DP_GRAD_INPUT_GATES, 0, dr);
    STORE_GATE(DP_GRAD_INPUT_GATES, 1, dz);
    STORE_GATE(DP_GRAD_INPUT_GATES, 2, dn);
    STORE_GATE(DP_GRAD_HIDDEN_GATES, 0, dr);
    STORE_GATE(DP_GRAD_HIDDEN_GATES, 1, dz);
    STORE_GATE(DP_GRAD_HIDDEN_GATES, 2, dn * r);
    STORE(DP_GRAD_STATE, dh * z);
}

#undef AT
#undef LOAD
#undef STORE
#undef LOAD_GATE
#undef STORE_GATE
#undef GATE
#undef SIGMOID
