package bmc

import (
	"github.com/bougou/go-ipmi/pkg/types"

	"nodefit.io/nodefit/probes"
)

var (
	temperatureMetric = &probes.Metric{Name: "bmc_temperature_celsius", Help: "A temperature sensor's reading.", Labels: []string{"sensor"}}
	voltageMetric     = &probes.Metric{Name: "bmc_voltage_volts", Help: "A voltage sensor's reading.", Labels: []string{"sensor"}}
	fanMetric         = &probes.Metric{Name: "bmc_fan_speed_rpm", Help: "A fan's speed.", Labels: []string{"sensor"}}
	suppliesMetric    = &probes.Metric{Name: "bmc_power_supplies", Help: "Power supplies that are present."}
)

// Metrics lists what the probe measures.
var Metrics = []*probes.Metric{temperatureMetric, voltageMetric, fanMetric, suppliesMetric}

var metricOfType = map[types.SensorType]*probes.Metric{
	types.SensorTypeTemperature: temperatureMetric, types.SensorTypeVoltage: voltageMetric, types.SensorTypeFan: fanMetric,
}
