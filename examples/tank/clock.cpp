// Turns the clock of a Verilated design until it calls $finish.
#include "Vtop.h"

int main() {
    Vtop design;
    while (!Verilated::gotFinish()) {
        design.clk = !design.clk;
        design.eval();
    }
}
