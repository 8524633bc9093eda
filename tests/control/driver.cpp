// Answers queries on standard input with the exported model, after loading any weights files named.
// It prints the channels' names, then what each load said, then a line of numbers for each query.

#include <cstdio>
#include <fstream>
#include <iostream>
#include <iterator>
#include <vector>

#include "oeelm.h"

constexpr int S = OEELM_STATES, A = OEELM_ACTIONS, K = OEELM_HISTORY;

int main(int count, char **paths) {
    static oeelm_weights weights = oeelm_exported_weights;
    static oeelm_work work;
    for (auto names : {&oeelm_state_names[0], &oeelm_action_names[0]})
        for (; *names; names++) std::cout << *names << '\0';
    std::cout << '\n';
    for (int i = 1; i < count; i++) {
        std::ifstream file(paths[i], std::ios::binary);
        std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
        const char *refusal = oeelm_load_weights(&weights, bytes.data(), bytes.size());
        std::cout << (refusal ? refusal : "loaded") << ", " << weights.samples << '\n';
    }
    std::vector<double> in((K + 1) * (S + A)), out(2 * S + S * in.size());
    while (true) {
        for (double &number : in)
            if (!(std::cin >> number)) return 0;
        double *state = in.data(), *action = state + S, *states = action + A;
        double *actions = states + K * S, *d = out.data() + 2 * S;
#ifdef WITHOUT_PAST
        states = actions = nullptr;
#endif
        oeelm_step(&weights, &work, state, action, K ? states : nullptr, K ? actions : nullptr, &out[0]);
        oeelm_linearize(&weights, &work, state, action, states, actions, &out[S], d, nullptr, nullptr, nullptr);
        oeelm_linearize(&weights, &work, state, action, states, actions, nullptr, nullptr, d + S * S,
                        d + S * (S + A), d + S * (S + A + K * S));
        for (double number : out) std::printf("%.17g ", number);
        std::printf("\n");
    }
}
