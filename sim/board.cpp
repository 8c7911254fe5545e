// The USB chip's UART, bit by bit, round a Verilated board; board.py is the other half.
#include <cstdint>
#include <deque>
#include <memory>

#include "Vtop.h"

namespace {

constexpr int FRAME_BITS = 10;  // start, eight of data, stop

struct Board {
    VerilatedContext context;
    std::unique_ptr<Vtop> top;
    double bit_clocks = 0;  // the chip has its own crystal, so this need not be whole
    uint64_t clocks = 0, quiet_since = 0;

    std::deque<uint8_t> to_board;
    unsigned sending = 0;  // the bits still to go, lowest first
    double send_at = 0;

    int bits_seen = -1;  // of the byte coming from the board; -1 between bytes
    unsigned seen = 0;
    double sample_at = 0;

    void drive() {
        if (clocks < send_at) return;
        if (!sending && !to_board.empty()) {
            sending = 1 << (FRAME_BITS - 1) | to_board.front() << 1;
            to_board.pop_front();
        }
        if (!sending) {
            send_at = clocks + 1;
            return;
        }
        top->uart_rx = sending & 1;
        sending >>= 1;
        send_at += bit_clocks;
        quiet_since = send_at;
    }

    // Whether a byte has just come in whole. It is then `seen`.
    bool listen() {
        if (bits_seen < 0) {
            if (!top->uart_tx) bits_seen = 0, seen = 0, sample_at = clocks + bit_clocks / 2;
            return false;
        }
        quiet_since = clocks;
        if (clocks < sample_at) return false;
        seen |= top->uart_tx << bits_seen++;
        sample_at += bit_clocks;
        if (bits_seen < FRAME_BITS) return false;
        const bool framed = !(seen & 1) && top->uart_tx;
        bits_seen = -1, seen >>= 1;
        return framed;
    }
};

}  // namespace

extern "C" {

Board* board_open(double bit_clocks) {
    auto* b = new Board;
    b->context.threads(1);
    b->top = std::make_unique<Vtop>(&b->context);
    b->bit_clocks = bit_clocks;
    b->top->uart_rx = 1;
    return b;
}

void board_close(Board* b) {
    b->top->final();
    Verilated::threadContextp(&b->context);  // the model's destructor looks for it there
    delete b;
}

void board_send(Board* b, const uint8_t* data, size_t count) {
    b->to_board.insert(b->to_board.end(), data, data + count);
}

// Runs `clocks` clocks, and returns how many bytes it put in `out`, which must hold a tenth as many.
size_t board_run(Board* b, uint64_t clocks, uint8_t* out) {
    size_t count = 0;
    for (const uint64_t end = b->clocks + clocks; b->clocks < end; ++b->clocks) {
        b->drive();
        for (int level : {0, 1}) {
            b->top->clock = level;
            b->top->eval();
        }
        if (b->listen()) out[count++] = b->seen;
    }
    return count;
}

void board_button(Board* b, int level) { b->top->button = level; }

int board_leds(Board* b) { return b->top->leds; }

uint64_t board_quiet_clocks(Board* b) {
    return b->clocks > b->quiet_since ? b->clocks - b->quiet_since : 0;
}
}
