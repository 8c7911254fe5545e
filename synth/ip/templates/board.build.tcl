# Builds {{ top }}.bit:  vivado -mode batch -source build.tcl
cd [file dirname [file normalize [info script]]]
file delete {{ top }}.bit

create_project -force -part {{ board.part.name }} {{ top }} vivado
add_files -norecurse {{ "{" ~ sources | join(" ") ~ "}" }}
add_files -norecurse -fileset constrs_1 pins.xdc
set_property top {{ top }} [current_fileset]

foreach run {synth_1 impl_1} {
    launch_runs $run
    wait_on_run $run
    if {[get_property PROGRESS [get_runs $run]] ne "100%"} {
        error "$run failed: see vivado/{{ top }}.runs/$run/runme.log"
    }
}
open_run impl_1
report_timing_summary -file timing.rpt
report_utilization -file utilisation.rpt
report_power -file power.rpt

# A core that misses timing learns wrong values without a sign of it, so it gets no bitstream.
foreach check {setup hold} {
    set slack [get_property SLACK [get_timing_paths -$check]]
    if {$slack < 0} {
        error "$check slack is $slack ns (see timing.rpt): generate again with a lower --clock"
    }
}
# The limits of block RAMs, DSPs and clock buffers themselves are no part of those slacks.
if {[string trim [report_pulse_width -all_violators -no_header -return_string]] ne ""} {
    error "a pulse width or a period is too short (see timing.rpt): generate again with a lower --clock"
}
write_bitstream -force {{ top }}.bit
