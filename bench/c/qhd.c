/* QHD updates from a replay buffer, on one core, in loops that the compiler vectorises.
 *
 * DIM, INPUTS, ACTIONS and FLOAT are given to the compiler. The model's words are floats, or else
 * 16-bit integers. Phases are 16-bit fractions of a turn, so that binding wraps by itself, and
 * their top three bits pick a point of the circuit's octagon.
 */

#include <math.h>
#include <stdint.h>
#include <string.h>

#if FLOAT
typedef float word, total;
#else
typedef int16_t word;
typedef int32_t total;
#endif

enum { ENERGY = 5 * DIM }; /* every point of the octagon has a squared length of 5 */

typedef struct {
    int16_t state[INPUTS], reached[INPUTS];
    int32_t action, terminated;
    float reward, discount; /* of a return over any number of steps */
} transition;

typedef struct {
    int16_t cos, sin;
} phasor;

/* Copies of the caller's arrays, so that no vector straddles two cache lines. */
static _Alignas(64) uint16_t bases[INPUTS + 1][DIM]; /* theta for each input, then the bias */
static _Alignas(64) word model[ACTIONS][2][DIM];
static _Alignas(64) word encoded[2][DIM];

static inline phasor encode(const int16_t *observation, int d) {
    uint16_t phase = bases[INPUTS][d];
    for (int k = 0; k < INPUTS; k++)
        phase += bases[k][d] * observation[k];
    int16_t height = 1 + ((uint16_t)(phase + 0x2000) >> 14 & 1), width = 3 - height;
    return (phasor){
        .cos = (int16_t)(phase + 0x4000) < 0 ? -width : width,
        .sin = (int16_t)phase < 0 ? -height : height,
    };
}

static inline float best_value(const int16_t *observation) {
    total real[ACTIONS] = {0}, imaginary[ACTIONS] = {0};
    for (int d = 0; d < DIM; d++) {
        phasor point = encode(observation, d);
        for (int action = 0; action < ACTIONS; action++) {
            real[action] += model[action][0][d] * point.cos;
            imaginary[action] += model[action][1][d] * point.sin;
        }
    }
    total best = real[0] + imaginary[0];
    for (int action = 1; action < ACTIONS; action++) {
        total sum = real[action] + imaginary[action];
        best = sum > best ? sum : best;
    }
    return best * (1.0f / ENERGY);
}

/* Q(s, a), which leaves the state's hypervector in `encoded`. */
static inline float taken_value(const int16_t *observation, int action) {
    total real = 0, imaginary = 0;
    for (int d = 0; d < DIM; d++) {
        phasor point = encode(observation, d);
        encoded[0][d] = point.cos;
        encoded[1][d] = point.sin;
        real += model[action][0][d] * point.cos;
        imaginary += model[action][1][d] * point.sin;
    }
    return (real + imaginary) * (1.0f / ENERGY);
}

/* Learns from `buffer[slots[i]]` for each i in turn. Integer words do not saturate. */
void learn(word *words, const uint16_t *phases, const transition *buffer, const uint16_t *slots,
           float alpha, float share, int updates) {
    memcpy(model, words, sizeof model);
    memcpy(bases, phases, sizeof bases);
    for (int i = 0; i < updates; i++) {
        const transition t = buffer[slots[i]];
        float future = best_value(t.reached) * (t.terminated ? 0 : t.discount);
        float exact = alpha * (t.reward + future - taken_value(t.state, t.action));
        /* A whole step rounds up with the chance of its fraction, so without bias. */
        float dither = (i * 0x9e3779b9u >> 8) * 0x1p-24f;
        word own = FLOAT ? exact : floorf(exact + dither);
        word shared = FLOAT ? share * exact : floorf(share * exact + dither);
        word steps[ACTIONS];
        for (int action = 0; action < ACTIONS; action++)
            steps[action] = action == t.action ? own : shared;
        for (int d = 0; d < DIM; d++) {
            for (int action = 0; action < ACTIONS; action++) {
                model[action][0][d] += steps[action] * encoded[0][d];
                model[action][1][d] += steps[action] * encoded[1][d];
            }
        }
    }
    memcpy(words, model, sizeof model);
}
