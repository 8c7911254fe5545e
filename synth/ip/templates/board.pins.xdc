# {{ top }} on the {{ board.title }}.
{% for each in wiring %}
set_property -dict {PACKAGE_PIN {{ each.pin.site }} IOSTANDARD {{ each.pin.standard }}{{ " PULL%s TRUE" % each.pull if each.pull }}} [get_ports {{ "{" ~ each.port ~ "}" }}]
{% endfor %}

# Vivado derives the core's clock from this one and the MMCM's settings.
create_clock -name oscillator -period {{ "%.3f" % (1e9 / board.oscillator_hz) }} [get_ports {{ wiring[0].port }}]

# These inputs go straight into synchronisers, and nothing samples these outputs with our clock.
{% for way, ports in (("from", wiring | selectattr("sampled")), ("to", wiring | selectattr("output"))) %}
set_false_path -{{ way }} [get_ports {{ "{" ~ ports | map(attribute="port") | join(" ") ~ "}" }}]
{% endfor %}

set_property CFGBVS {{ "VCCO" if board.configuration_volts > 2 else "GND" }} [current_design]
set_property CONFIG_VOLTAGE {{ board.configuration_volts }} [current_design]
set_property BITSTREAM.GENERAL.COMPRESS TRUE [current_design]
