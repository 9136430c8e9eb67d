<?xml version="1.0" encoding="UTF-8"?>
<Capabilities xmlns="http://www.opengis.net/wmts/1.0" xmlns:ows="http://www.opengis.net/ows/1.1"
    xmlns:xlink="http://www.w3.org/1999/xlink" version="1.0.0">
  <ows:ServiceIdentification>
    <ows:Title>{{ service.title }}</ows:Title>
    <ows:Abstract>Hourly air quality with its uncertainty. {{ service.credits | join("; ") }}</ows:Abstract>
    <ows:ServiceType>OGC WMTS</ows:ServiceType>
    <ows:ServiceTypeVersion>1.0.0</ows:ServiceTypeVersion>
  </ows:ServiceIdentification>
  <ows:OperationsMetadata>
    {% for operation in ("GetCapabilities", "GetTile") %}
    <ows:Operation name="{{ operation }}">
      <ows:DCP><ows:HTTP><ows:Get xlink:href="{{ service.kvp_url }}">
        <ows:Constraint name="GetEncoding">
          <ows:AllowedValues><ows:Value>KVP</ows:Value></ows:AllowedValues>
        </ows:Constraint>
      </ows:Get></ows:HTTP></ows:DCP>
    </ows:Operation>
    {% endfor %}
  </ows:OperationsMetadata>
  <Contents>
    {% for layer in service.layers %}
    <Layer>
      <ows:Title>{{ layer.title }}</ows:Title>
      <ows:WGS84BoundingBox>
        <ows:LowerCorner>{{ service.bounds[:2] | join(" ") }}</ows:LowerCorner>
        <ows:UpperCorner>{{ service.bounds[2:] | join(" ") }}</ows:UpperCorner>
      </ows:WGS84BoundingBox>
      <ows:Identifier>{{ layer.name }}</ows:Identifier>
      <Style isDefault="true">
        <ows:Identifier>default</ows:Identifier>
        <LegendURL format="image/png" xlink:href="{{ layer.legend_url }}"/>
      </Style>
      <Format>image/png</Format>
      <Dimension>
        <ows:Identifier>Time</ows:Identifier>
        <ows:UOM>ISO8601</ows:UOM>
        <Default>{{ times[-1] if times else "current" }}</Default>
        <Current>true</Current>
        {% for time in times or ["current"] %}
        <Value>{{ time }}</Value>
        {% endfor %}
      </Dimension>
      <TileMatrixSetLink><TileMatrixSet>{{ matrix_set }}</TileMatrixSet></TileMatrixSetLink>
      <ResourceURL format="image/png" resourceType="tile" template="{{ layer.tile_url }}"/>
    </Layer>
    {% endfor %}
    <TileMatrixSet>
      <ows:Identifier>{{ matrix_set }}</ows:Identifier>
      <ows:SupportedCRS>urn:ogc:def:crs:EPSG::3857</ows:SupportedCRS>
      <WellKnownScaleSet>urn:ogc:def:wkss:OGC:1.0:GoogleMapsCompatible</WellKnownScaleSet>
      {% for zoom in zooms %}
      <TileMatrix>
        <ows:Identifier>{{ zoom }}</ows:Identifier>
        <ScaleDenominator>{{ top_scale / 2 ** zoom }}</ScaleDenominator>
        <TopLeftCorner>{{ -half_world_m }} {{ half_world_m }}</TopLeftCorner>
        <TileWidth>{{ tile_size }}</TileWidth>
        <TileHeight>{{ tile_size }}</TileHeight>
        <MatrixWidth>{{ 2 ** zoom }}</MatrixWidth>
        <MatrixHeight>{{ 2 ** zoom }}</MatrixHeight>
      </TileMatrix>
      {% endfor %}
    </TileMatrixSet>
  </Contents>
  <ServiceMetadataURL xlink:href="{{ service.capabilities_url }}"/>
</Capabilities>
