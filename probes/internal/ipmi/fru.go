package ipmi

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/bougou/go-ipmi/pkg/command/storage"
	"github.com/bougou/go-ipmi/pkg/types"

	"nodefit.io/nodefit/internal/contain"
)

// A Supply is what the FRU of a power supply says. An empty bay has only a name and an instance.
type Supply struct {
	Name     string `json:"name"`
	Instance uint8  `json:"instance,omitempty"`
	Model    string `json:"model,omitempty"`
	Serial   string `json:"serial,omitempty"`
}

// areaUnit is the unit of the offsets and the lengths of a FRU's areas.
const areaUnit = 8

// readSupply fails only if the BMC does. A FRU that is absent or corrupt just tells nothing.
func readSupply(ctx context.Context, c Conn, locator *types.SDRFRUDeviceLocator) (Supply, error) {
	supply := Supply{Name: text(locator.DeviceIDTypeLength, locator.DeviceIDBytes), Instance: locator.FRUEntityInstance}
	f := fru{conn: c, lun: locator.AccessLUN, id: locator.FRUDeviceID_SlaveAddress}
	var err error
	// The library may panic on an area that is cut short.
	_ = contain.Call(func() { supply.Model, supply.Serial, err = f.readNameplate(ctx) })
	if _, refused := errors.AsType[refusal](err); refused || errors.Is(err, errMalformed) {
		err = nil
	}
	return supply, err
}

type fru struct {
	conn    Conn
	lun, id uint8
}

// readNameplate prefers the product's area to the board's. Makers fill in one or the other.
func (f fru) readNameplate(ctx context.Context) (model, serial string, err error) {
	var header types.FRUCommonHeader
	data, err := f.read(ctx, 0, areaUnit)
	if err != nil || header.Unpack(data) != nil || !header.Valid() {
		return "", "", err
	}
	var p types.FRUProductInfoArea
	if data, err = f.readArea(ctx, header.ProductOffset8B); err == nil && p.Unpack(data) == nil {
		model = text(p.ManufacturerTypeLength, p.Manufacturer) + " " + cmp.Or(text(p.PartModelTypeLength, p.PartModel), text(p.NameTypeLength, p.Name))
		if serial = text(p.SerialNumberTypeLength, p.SerialNumber); serial != "" {
			return strings.TrimSpace(model), serial, nil
		}
	} else if err != nil {
		return "", "", err // the board's serial number may be another, which would look like a replacement
	}
	var b types.FRUBoardInfoArea
	if data, err = f.readArea(ctx, header.BoardOffset8B); err == nil && b.Unpack(data) == nil {
		model = text(b.ManufacturerTypeLength, b.Manufacturer) + " " + cmp.Or(text(b.PartNumberTypeLength, b.PartNumber), text(b.ProductNameTypeLength, b.ProductName))
		serial = text(b.SerialNumberTypeLength, b.SerialNumber)
	}
	return strings.TrimSpace(model), serial, err
}

// readArea returns nothing for offset zero, which says that there is no such area. An area's second
// byte is its length, and all its bytes add up to zero.
func (f fru) readArea(ctx context.Context, offset uint8) ([]byte, error) {
	if offset == 0 {
		return nil, nil
	}
	start, err := f.read(ctx, int(offset)*areaUnit, 2)
	if err != nil {
		return nil, err
	}
	area, err := f.read(ctx, int(offset)*areaUnit, int(start[1])*areaUnit)
	var sum byte
	for _, b := range area {
		sum += b
	}
	if sum != 0 {
		return nil, errMalformed // a garbled serial number would look like a replacement too
	}
	return area, err
}

func (f fru) read(ctx context.Context, offset, size int) (data []byte, err error) {
	for len(data) < size {
		request := storage.ReadFRUDataRequest{FRUDeviceID: f.id, ReadOffset: uint16(offset + len(data)), ReadCount: uint8(min(pieceSize, size-len(data)))}
		var answer storage.ReadFRUDataResponse
		if err := exchange(ctx, f.conn, f.lun, &request, &answer); err != nil {
			return nil, err
		}
		if len(answer.Data) == 0 {
			return nil, errMalformed
		}
		data = append(data, answer.Data...)
	}
	return data[:size], nil
}
