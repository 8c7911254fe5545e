/* Q-learning where nearly every update writes, on one core: a stochastic problem, or a log.
 *
 * STATES, ACTIONS, OUTCOMES, WALKERS and REPLAY are given to the compiler. Rows change all the time,
 * so nothing is kept of them, and no branch hangs on a value or on a random number.
 */

#include <stdint.h>
#include <string.h>

enum {
    END = STATES, /* where a terminal transition leads: a row that stays 0 */
    PAIRS = STATES * ACTIONS,
    BLOCK = (1024 / WALKERS + 1) * WALKERS,
};

_Static_assert(ACTIONS == 4 && PAIRS <= 1 << 16, "rows are four floats, and a pair fits 16 bits");

static struct {
    float q[PAIRS + ACTIONS];
    struct {
        /* As in the circuit, outcome k beats the earlier ones below its threshold. */
        uint16_t threshold[OUTCOMES], next_state[OUTCOMES];
        float reward[OUTCOMES];
    } pair[PAIRS];
    /* The action to take, by its row's best actions and by draw: each way to break a tie, then all. */
    uint8_t choice[1 << ACTIONS][2 * ACTIONS];
} t;

/* Chris Wellons's lowbias32. Hashing a counter vectorises, which a recurrence would not. */
static inline uint32_t hash(uint32_t x) {
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

static inline float greater(float a, float b) { return a > b ? a : b; }

static inline float greatest(const float *row) {
    return greater(greater(row[0], row[1]), greater(row[2], row[3]));
}

/* Any of the starts, with any first action. */
static inline uint32_t start_pair(const uint32_t *starts, uint32_t count, uint32_t episode) {
    uint32_t word = hash(~episode);
    return starts[(uint64_t)word * count >> 32] * ACTIONS + word % ACTIONS;
}

#if !REPLAY
/* Makes `updates` updates, rounded up to whole turns of all walkers. Returns the episodes ended. */
int learn(float *q, const uint16_t *threshold, const uint16_t *next_state, const float *reward,
          const uint32_t *starts, int start_count, int time_limit, float alpha, float gamma,
          float epsilon, int updates) {
    memcpy(t.q, q, PAIRS * sizeof *q);
    for (int pair = 0; pair < PAIRS; pair++)
        for (int k = 0; k < OUTCOMES; k++) {
            t.pair[pair].threshold[k] = threshold[pair * OUTCOMES + k];
            t.pair[pair].next_state[k] = next_state[pair * OUTCOMES + k];
            t.pair[pair].reward[k] = reward[pair * OUTCOMES + k];
        }
    for (int best = 1; best < 1 << ACTIONS; best++)
        for (int pick = 0; pick < ACTIONS; pick++) {
            t.choice[best][pick] = (pick + __builtin_ctz((best | best << ACTIONS) >> pick)) % ACTIONS;
            t.choice[best][ACTIONS + pick] = pick;
        }
    uint32_t pairs[WALKERS], steps_left[WALKERS], episodes = 0;
    for (int walker = 0; walker < WALKERS; walker++) {
        pairs[walker] = start_pair(starts, start_count, episodes++);
        steps_left[walker] = time_limit;
    }

    const uint32_t explore_below = epsilon * (1 << 14);
    for (int done = 0; done < updates; done += BLOCK) {
        uint8_t draws[BLOCK];
        uint16_t trials[BLOCK];
        for (int i = 0; i < BLOCK; i++) {
            uint32_t word = hash(done + i);
            draws[i] = word % ACTIONS + ((word & 0xffff) >> 2 < explore_below ? ACTIONS : 0);
            trials[i] = word >> 16;
        }
        const int last = updates - done < BLOCK ? updates - done : BLOCK;
        for (int turn = 0; turn < last; turn += WALKERS) {
#pragma GCC unroll 16
            for (int walker = 0; walker < WALKERS; walker++) {
                uint32_t pair = pairs[walker], outcome = 0;
                for (int k = 1; k < OUTCOMES; k++)
                    outcome += trials[turn + walker] < t.pair[pair].threshold[k];
                uint32_t reached = t.pair[pair].next_state[outcome], best = 0;
                const float *row = t.q + reached * ACTIONS;
                float value = greatest(row), old = t.q[pair];
                for (int action = 0; action < ACTIONS; action++)
                    best |= (uint32_t)(row[action] >= value) << action;
                pairs[walker] = reached * ACTIONS + t.choice[best][draws[turn + walker]];
                t.q[pair] = old + alpha * (t.pair[pair].reward[outcome] + gamma * value - old);
                if (__builtin_expect(reached == END || !--steps_left[walker], 0)) {
                    pairs[walker] = start_pair(starts, start_count, episodes++);
                    steps_left[walker] = time_limit;
                }
            }
        }
    }
    memcpy(q, t.q, PAIRS * sizeof *q);
    return episodes - WALKERS;
}
#else
/* Learns from `count` recorded transitions, in order. */
int learn(float *q, const uint16_t *pair, const uint16_t *reached, const float *reward, float alpha,
          float gamma, int count) {
    for (int i = 0; i < count; i++) {
        float rest = (1 - alpha) * q[pair[i]] + alpha * reward[i];
        q[pair[i]] = rest + alpha * gamma * greatest(q + reached[i] * ACTIONS);
    }
    return count;
}
#endif
