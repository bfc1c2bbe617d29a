<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>
<qgis version="3.34.0" styleCategories="Symbology">
  <renderer-v2 type="RuleRenderer">
    <rules key="root">
      <rule key="found" symbol="0" label="Found" filter="rp_verdict = 'accepted' OR (rp_verdict = 'found' AND rp_rank = 1)"/>
      <rule key="guess" symbol="1" label="Guess" filter="rp_verdict IN ('guess', 'no confident match') AND rp_rank = 1"/>
      <rule key="other" symbol="2" label="Other candidates" filter="ELSE"/>
    </rules>
    <symbols>
      <symbol name="0" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" value="0,229,160,50" type="QString"/>
            <Option name="outline_color" value="0,229,160,255" type="QString"/>
            <Option name="outline_width" value="0.7" type="QString"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="1" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="style" value="no" type="QString"/>
            <Option name="outline_color" value="255,176,0,255" type="QString"/>
            <Option name="outline_style" value="dash" type="QString"/>
            <Option name="outline_width" value="0.7" type="QString"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="2" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="style" value="no" type="QString"/>
            <Option name="outline_color" value="255,255,255,255" type="QString"/>
            <Option name="outline_style" value="dot" type="QString"/>
            <Option name="outline_width" value="0.4" type="QString"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
</qgis>
