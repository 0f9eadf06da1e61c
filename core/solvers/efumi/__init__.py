"""eFUMI: the target as an endmember that only the positive bags may use."""
