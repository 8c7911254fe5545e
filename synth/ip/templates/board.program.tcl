# Loads {{ top }}.bit over JTAG, until power-off:  vivado -mode batch -source program.tcl
set bitstream [file join [file dirname [file normalize [info script]]] {{ top }}.bit]
if {![file exists $bitstream]} {
    error "there is no $bitstream: run build.tcl first"
}

open_hw_manager
connect_hw_server
open_hw_target
set device [lindex [get_hw_devices -quiet {{ "xc" ~ board.part.device[2:] | lower }}*] 0]
if {$device eq ""} {
    error "no {{ "xc" ~ board.part.device[2:] | lower }} is on the JTAG chain"
}
current_hw_device $device
set_property PROGRAM.FILE $bitstream $device
program_hw_devices $device
close_hw_manager
