// Reads a state, an action and a past. Prints the median microseconds of a step and of a
// linearisation, and then the next state.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <iostream>
#include <vector>

#include "oeelm.h"

constexpr int S = OEELM_STATES, A = OEELM_ACTIONS, K = OEELM_HISTORY;

template <typename Call> double median_time(Call call) {
    std::vector<double> times;
    for (int i = 0; i < 2001; i++) {
        auto start = std::chrono::steady_clock::now();
        call();
        std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
        times.push_back(took.count());
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

int main() {
    static oeelm_work work;
    std::vector<double> in((K + 1) * (S + A)), next(S), jacobians(S * in.size());
    for (double &number : in) std::cin >> number;
    double *state = in.data(), *action = state + S, *states = action + A, *actions = states + K * S;
    double *d = jacobians.data();
    const oeelm_weights *weights = &oeelm_exported_weights;

    double linearize = median_time([&] {
        oeelm_linearize(weights, &work, state, action, states, actions, next.data(), d, d + S * S,
                        d + S * (S + A), d + S * (S + A + K * S));
    });
    double step = median_time(
        [&] { oeelm_step(weights, &work, state, action, states, actions, next.data()); });
    std::printf("%g %g", step, linearize);
    for (double number : next) std::printf(" %.17g", number);
}
