<?xml version="1.0"?>
<!-- A made-up arm with seven joints, of about the size of a collaborative one. -->
<robot name="arm">
  <link name="link0"/>
  <joint name="joint1" type="continuous">
    <parent link="link0"/> <child link="link1"/> <origin xyz="0 0 0.1" rpy="0 0 0"/> <axis xyz="0 0 1"/>
  </joint>
  <link name="link1">
    <inertial>
      <origin xyz="0.02 0 0.075" rpy="0 0 0"/> <mass value="4.0"/>
      <inertia ixx="0.028" iyy="0.028" izz="0.032" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="joint2" type="continuous">
    <parent link="link1"/> <child link="link2"/> <origin xyz="0 0 0.15" rpy="0 0 0"/> <axis xyz="0 1 0"/>
  </joint>
  <link name="link2">
    <inertial>
      <origin xyz="0.02 0 0.1" rpy="0 0 0"/> <mass value="4.0"/>
      <inertia ixx="0.033" iyy="0.033" izz="0.032" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="joint3" type="continuous">
    <parent link="link2"/> <child link="link3"/> <origin xyz="0 0 0.2" rpy="0 0 0"/> <axis xyz="0 0 1"/>
  </joint>
  <link name="link3">
    <inertial>
      <origin xyz="0.02 0 0.1" rpy="0 0 0"/> <mass value="3.0"/>
      <inertia ixx="0.03" iyy="0.03" izz="0.029" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="joint4" type="continuous">
    <parent link="link3"/> <child link="link4"/> <origin xyz="0 0 0.2" rpy="0 0 0"/> <axis xyz="0 1 0"/>
  </joint>
  <link name="link4">
    <inertial>
      <origin xyz="0.02 0 0.1" rpy="0 0 0"/> <mass value="2.7"/>
      <inertia ixx="0.029" iyy="0.029" izz="0.028" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="joint5" type="continuous">
    <parent link="link4"/> <child link="link5"/> <origin xyz="0 0 0.2" rpy="0 0 0"/> <axis xyz="0 0 1"/>
  </joint>
  <link name="link5">
    <inertial>
      <origin xyz="0.02 0 0.1" rpy="0 0 0"/> <mass value="1.7"/>
      <inertia ixx="0.026" iyy="0.026" izz="0.025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="joint6" type="continuous">
    <parent link="link5"/> <child link="link6"/> <origin xyz="0 0 0.2" rpy="0 0 0"/> <axis xyz="0 1 0"/>
  </joint>
  <link name="link6">
    <inertial>
      <origin xyz="0.02 0 0.05" rpy="0 0 0"/> <mass value="1.8"/>
      <inertia ixx="0.022" iyy="0.022" izz="0.025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="joint7" type="continuous">
    <parent link="link6"/> <child link="link7"/> <origin xyz="0 0 0.1" rpy="0 0 0"/> <axis xyz="0 0 1"/>
  </joint>
  <link name="link7">
    <inertial>
      <origin xyz="0.02 0 0.05" rpy="0 0 0"/> <mass value="0.8"/>
      <inertia ixx="0.021" iyy="0.021" izz="0.022" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
</robot>
